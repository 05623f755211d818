/* A host's Eigen, of another version or with other flags, must not replace our copies of its templates. */
{ local: *5Eigen*; };
