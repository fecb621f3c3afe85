"""Caffe's nets and weights, which are only read."""
