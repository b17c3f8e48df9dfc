"""From the video or photographs of a fixed camera to walks.

`extraction` joins the steps: recording -> camera -> background -> figures -> tracking -> cutting -> people.
"""
