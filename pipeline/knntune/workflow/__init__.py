"""What the commands do, free of the terminal. `tune.tune` reads as the whole run."""
