"""What a run leaves behind, and the way back from it: logs, files and snapshots."""
