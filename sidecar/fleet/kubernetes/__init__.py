"""How to read Kubernetes objects. It changes none, and `audit` shares it."""
