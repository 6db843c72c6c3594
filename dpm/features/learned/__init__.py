"""Features from a frozen, pretrained network. They need the extra `learned`."""
