"""rtrace's hooks for Python.

They load in every Python of the run, so they import nothing that start-up has not.
"""
