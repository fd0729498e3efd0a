"""Networks, and the regularisers that act on them."""
