"""Files as such: their limits, their formats, their text, and folders of them."""
