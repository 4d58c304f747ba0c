set(TIDEGATE_PULSAR_JARS ${PROJECT_SOURCE_DIR}/build/jars/pulsar
    CACHE PATH "A folder with Pulsar's jars, such as its lib")
# Pulsar's classes need a newer compiler than the other hosts' do.
find_program(TIDEGATE_PULSAR_JAVAC javac HINTS ${PROJECT_SOURCE_DIR}/build/jdk-21 ENV JAVA_HOME
             PATH_SUFFIXES bin REQUIRED DOC "The javac of a JDK, 21 or later")
execute_process(COMMAND ${TIDEGATE_PULSAR_JAVAC} -version OUTPUT_VARIABLE version)
if(NOT version MATCHES "javac ([0-9]+)" OR CMAKE_MATCH_1 LESS 21)
  set(found ${TIDEGATE_PULSAR_JAVAC})
  unset(TIDEGATE_PULSAR_JAVAC CACHE)
  message(FATAL_ERROR "The pulsar shim needs a JDK of 21 or later, not ${found}; set JAVA_HOME")
endif()

# Built for Java 17, so that it loads in Pulsar 4 and can say why it will not work there.
file(GLOB sources CONFIGURE_DEPENDS io/tidegate/pulsar/*.java)
tidegate_add_jar(pulsar JARS "${TIDEGATE_PULSAR_JARS}" RELEASE 17 JAVAC ${TIDEGATE_PULSAR_JAVAC}
                 EXTENSION nar SOURCES ${sources}
                 RESOURCES META-INF/services/broker_interceptor.yml
                           META-INF/bundled-dependencies/README)
