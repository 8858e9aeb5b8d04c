"""Everything together for a long time, with kills. See README.md."""
