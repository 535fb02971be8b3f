"""Series: samples that are a stretch of frames over several channels."""
