from kbench.source.urls import masked as masked
