"""From a store to checked loci, in work units that run on threads or a cluster."""
