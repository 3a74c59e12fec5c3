"""Initialisers. Each fills an array in place, unseen by gradients, and returns it."""

from plait._core._init import *
