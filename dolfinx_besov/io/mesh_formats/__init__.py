"""One reader per format. A damaged file may raise any exception in them."""
