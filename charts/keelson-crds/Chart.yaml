apiVersion: v2
name: keelson-crds
description: Keelson's CustomResourceDefinitions
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
