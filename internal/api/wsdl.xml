<?xml version="1.0" encoding="utf-8"?>
<wsdl:definitions name="{{xml .Source}}" targetNamespace="{{.Namespace}}" xmlns:tns="{{.Namespace}}"
    xmlns:wsdl="http://schemas.xmlsoap.org/wsdl/" xmlns:soap="http://schemas.xmlsoap.org/wsdl/soap/"
    xmlns:xsd="http://www.w3.org/2001/XMLSchema">
  <wsdl:types>
    <xsd:schema targetNamespace="{{.Namespace}}">
      <xsd:complexType name="Record">
        <xsd:sequence>
          {{- range .Elements}}
          <xsd:element name="{{xml .Name}}" type="xsd:{{xsd .Kind}}" minOccurs="0" nillable="true"/>
          {{- end}}
        </xsd:sequence>
      </xsd:complexType>
      <xsd:complexType name="Records">
        <xsd:sequence>
          <xsd:element name="item" type="tns:Record" minOccurs="0" maxOccurs="unbounded"/>
        </xsd:sequence>
      </xsd:complexType>
      <xsd:element name="Push">
        <xsd:complexType>
          <xsd:sequence>
            <xsd:element name="DATASOURCE" type="xsd:string" minOccurs="0"/>
            <xsd:element name="DATA" type="tns:Records"/>
          </xsd:sequence>
        </xsd:complexType>
      </xsd:element>
      <xsd:element name="PushResponse">
        <xsd:complexType>
          <xsd:sequence>
            <xsd:element name="REQUEST" type="xsd:string"/>
            <xsd:element name="RECORDS" type="xsd:long"/>
            <xsd:element name="INVALID" type="xsd:long"/>
            <xsd:element name="DUPLICATE" type="xsd:boolean"/>
            <xsd:element name="NOT_ACTIVE" type="xsd:string" minOccurs="0"/>
          </xsd:sequence>
        </xsd:complexType>
      </xsd:element>
    </xsd:schema>
  </wsdl:types>
  <wsdl:message name="Push"><wsdl:part name="parameters" element="tns:Push"/></wsdl:message>
  <wsdl:message name="PushResponse"><wsdl:part name="parameters" element="tns:PushResponse"/></wsdl:message>
  <wsdl:portType name="Source">
    <wsdl:operation name="Push">
      <wsdl:input message="tns:Push"/>
      <wsdl:output message="tns:PushResponse"/>
    </wsdl:operation>
  </wsdl:portType>
  <wsdl:binding name="SourceBinding" type="tns:Source">
    <soap:binding style="document" transport="http://schemas.xmlsoap.org/soap/http"/>
    <wsdl:operation name="Push">
      <soap:operation soapAction="" style="document"/>
      <wsdl:input><soap:body use="literal"/></wsdl:input>
      <wsdl:output><soap:body use="literal"/></wsdl:output>
    </wsdl:operation>
  </wsdl:binding>
  <wsdl:service name="{{xml .Source}}">
    <wsdl:port name="SourcePort" binding="tns:SourceBinding"><soap:address location="{{xml .Address}}"/></wsdl:port>
  </wsdl:service>
</wsdl:definitions>
