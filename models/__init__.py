"""Model families, and the regularisers that act on them.

A family's module loads Keras only when its layers are made, so that options can be checked and
stored runs read without it.
"""
