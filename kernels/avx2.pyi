from neurosnn.kernels.portable import *  # noqa: F403
