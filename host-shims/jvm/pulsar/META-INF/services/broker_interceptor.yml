name: tidegate
description: Admits, holds and refuses requests by tidegate's rules
interceptorClass: io.tidegate.pulsar.Interceptor
