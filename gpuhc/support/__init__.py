"""What every layer uses: settings, progress, checks of arrays, and safe output."""
