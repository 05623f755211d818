exports_files(["ops.md"])
