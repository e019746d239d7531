"""From the problem file, tables and meshes to objects; jobs; the command line."""
