"""The formats that have one text file for each image: YOLO, Darknet, DOTA and KITTI."""
