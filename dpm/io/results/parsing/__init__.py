"""Parsing the text of a results file, with a module for each family of formats."""
