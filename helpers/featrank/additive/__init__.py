"""One generalised additive model, from which every verdict, share and effect is read."""
