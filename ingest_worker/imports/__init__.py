"""Reads history that no root holds: exports, zips, and chosen files and folders."""
