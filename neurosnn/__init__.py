"""Spiking networks from data to hardware."""
