set(TIDEGATE_KAFKA_JARS ${PROJECT_SOURCE_DIR}/build/jars/kafka
    CACHE PATH "A folder with Kafka's jars, such as its libs")

file(GLOB sources CONFIGURE_DEPENDS io/tidegate/kafka/*.java)
tidegate_add_jar(kafka JARS "${TIDEGATE_KAFKA_JARS}" RELEASE 17 SOURCES ${sources})
