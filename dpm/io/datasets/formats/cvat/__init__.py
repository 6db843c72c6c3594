"""The two formats of CVAT's own: its XML and Datumaro's JSON."""
