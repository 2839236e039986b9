"""Rows in Dask collections. Every module here imports Dask."""
