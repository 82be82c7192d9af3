"""`cudavision fleet`: many cameras and files on Ray, with one worker process for each GPU."""
