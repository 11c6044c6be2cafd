"""The store is the folder that keeps downloads, toolchains, work folders and results."""
