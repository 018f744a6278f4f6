"""Federation with an explicit list of peers, over libp2p.

Other processes use `roster` (who the peers are), `identity` (who this node is) and `client`, none
of which imports libp2p. `service` is the process that holds the connections; start reading there.
"""
