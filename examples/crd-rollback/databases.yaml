apiVersion: rollback.example.com/v1
kind: Database
metadata: { name: orders, namespace: default }
spec: { size: 100Gi, backupSchedule: "0 3 * * *" }
---
apiVersion: rollback.example.com/v1
kind: Database
metadata: { name: scratch, namespace: default }
spec: { size: 1Gi }
