"""The engines that can take the other side. Each module has an `engine(settings, log)`."""
