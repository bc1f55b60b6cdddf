"""karateclub's graph2vec, from an edge table to a file of vectors. Arguments: TABLE RESULT THREADS EPOCHS SUBSAMPLE."""

import sys
import time

import networkx as nx
import numpy as np
from karateclub import Graph2Vec

table, result, threads, epochs, subsample = sys.argv[1:]
rows = np.loadtxt(table, int, skiprows=1)
graphs = [nx.Graph(edges[:, 1:].tolist()) for edges in np.split(rows, np.flatnonzero(np.diff(rows[:, 0])) + 1)]
began = time.perf_counter()
model = Graph2Vec(workers=int(threads), epochs=int(epochs), down_sampling=float(subsample))
model.fit(graphs)
np.savez(result, vectors=model.get_embedding(), seconds=time.perf_counter() - began)
