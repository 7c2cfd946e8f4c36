"""Executing the notebooks with papermill and rendering them with nbconvert, for one run or many."""
