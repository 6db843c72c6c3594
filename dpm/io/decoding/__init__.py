"""What `images` and `video` need beyond their libraries: deep pixels, TIFF pages, time stamps."""
