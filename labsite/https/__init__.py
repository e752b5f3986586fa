"""HTTPS on the local network, with a certificate authority of the lab's own."""
