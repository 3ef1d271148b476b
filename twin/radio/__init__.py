"""Radio formulas that need no scene: rates, objectives, antennas and path loss."""
