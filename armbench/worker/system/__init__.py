"""What the machine is and what state it is in: its facts, sensors and drivers."""
