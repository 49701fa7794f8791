"""Bytes and files to checked events; masking; the simulated fleet."""
