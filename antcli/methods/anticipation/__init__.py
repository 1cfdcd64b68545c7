"""Stochastic dense anticipation: a diffusion model that draws possible futures."""
