"""The accessors take labels off and put them back. They hold no state and no statistics."""
