"""Using a running lab, whatever its backend: all of it works from the Record."""
