"""Datagrams in, ordered records out: the wire codec, links to plugins and the UDP socket."""
