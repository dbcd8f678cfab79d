apiVersion: v2
name: notes
description: An example app whose schema Keelson migrates, with a throwaway PostgreSQL
version: 0.1.0
