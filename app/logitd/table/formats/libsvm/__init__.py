"""LIBSVM's sparse text: a label and then index:value entries on each line."""
