apiVersion: v2
name: keelson
description: A Kubernetes operator for the changes that GitOps cannot make safely
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
