"""What every layer uses: errors, types, defaults, seeds, threads and progress."""
