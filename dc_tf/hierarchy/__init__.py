"""Parts without labels: a binary tree of superquadrics from one image (Paschalidou et al., CVPR 2020)."""
