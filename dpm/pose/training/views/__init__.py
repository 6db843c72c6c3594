"""The pictures that training learns from: crops of the objects, and altered copies of those."""
