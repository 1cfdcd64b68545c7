"""EaTR (Jang et al., 2023): the moment that a sentence describes."""
