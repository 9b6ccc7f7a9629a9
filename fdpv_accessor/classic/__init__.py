"""The methods of the paper, to the letter: Step 1 at one window, and `plsc`."""
