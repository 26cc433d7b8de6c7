"""From stored grades to means, intervals and differences."""
