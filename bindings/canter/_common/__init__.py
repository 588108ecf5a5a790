"""What every other folder uses: errors, files, locks, saved state and schedules."""
