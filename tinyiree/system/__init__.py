"""What the operating system does to a process: it limits it, interrupts it and forks it."""
